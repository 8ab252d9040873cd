"""From a trained model and some problems to ranked candidates, and from those to calibrated solutions."""
