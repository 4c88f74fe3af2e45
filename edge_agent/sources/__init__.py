"""Devices, streams and files, as blocks of samples and the gaps between them."""
