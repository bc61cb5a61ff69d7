"""What each loss costs on models that give probabilities."""
