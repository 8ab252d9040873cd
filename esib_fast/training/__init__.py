"""Training, for any method that implements `esib_fast.method.Model`."""
