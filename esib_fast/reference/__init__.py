"""The equations written literally, a problem and a step at a time. Slow on purpose: the oracle of the tests."""
