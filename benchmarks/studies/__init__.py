"""Measurements that each give a table or the chart of the manual."""
