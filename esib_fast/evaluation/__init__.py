"""Pure functions of candidates and gold answers: outcomes, their scores, and a calibration."""
