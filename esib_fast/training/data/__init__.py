"""What a run trains on, from the sources that it is given to each epoch's batches."""
