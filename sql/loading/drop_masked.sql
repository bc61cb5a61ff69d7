-- Deletes the rows whose score is below the cut.
delete from source where score < $min_score
