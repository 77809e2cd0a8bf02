"""A workspace's articles, and searching them."""
