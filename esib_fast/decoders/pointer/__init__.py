"""EPT's pointer decoder: its layers, teacher forcing and beam search, and the module that offers them."""
