"""What only the English solver needs: its mixture of data, its own problems, and its checks of an answer."""
