"""What the machine offers: the extension, devices, streams, threads, deadlines, memory and transfers."""
