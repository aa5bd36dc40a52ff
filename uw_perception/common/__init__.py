"""Small utilities that know nothing about underwater images."""
