"""MQTT, Home Assistant and Prometheus."""
