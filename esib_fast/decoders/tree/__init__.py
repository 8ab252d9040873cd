"""The goal-driven tree decoder of GTS (Xie and Sun, IJCAI 2019), for any encoder. It knows nothing of ESIB."""
