"""Times decoding and training beside other ways to do the same work. `esib-fast bench` and `benchmarks/` run it."""
