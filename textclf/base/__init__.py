"""What every layer shares: errors, checked settings, packed strings and safe writes."""
