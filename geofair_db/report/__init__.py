"""One HTML page on the disparity of the runs in a file, and on the cost of their repair."""
