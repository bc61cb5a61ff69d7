"""Read the views: disparity, accuracy, paired tests and the verdict."""
