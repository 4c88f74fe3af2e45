"""Ways in which a stored file goes bad."""

import os


def flip_a_bit(path, random):
    """Mostly in a byte that holds something, as most of a small database is empty."""
    content = path.read_bytes()
    used = [at for at, byte in enumerate(content) if byte]
    if content:
        at = random.choice(used) if used and random.random() < 0.9 else random.randrange(len(content))
        flip(path, at, random.randrange(8))


def flip(path, at, bit):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1) or b"\0"
        file.seek(at)
        file.write(bytes([byte[0] ^ 1 << bit]))


def truncate(path, random):
    os.truncate(path, random.choice([0, random.randint(0, path.stat().st_size)]))


def delete(path, _random):
    path.unlink()


HARMS = flip_a_bit, truncate, delete
