"""What the HTTP entry points share: page plumbing, error translation and security headers."""
