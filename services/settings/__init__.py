"""From presets, files and options to a validated config."""
