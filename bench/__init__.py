"""The benchmarks behind docs/performance.md. Everything runs on loopback and stops by itself."""
