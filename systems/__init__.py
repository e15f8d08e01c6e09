"""Plants that know their matrices, and the model-based answers to check learners against."""
