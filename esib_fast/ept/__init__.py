"""The Expression-Pointer Transformer (Kim et al., EMNLP 2020), with label augmentation."""
