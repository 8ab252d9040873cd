"""The papers' ideas, each written once and with its formula. A method puts them together with a decoder."""
