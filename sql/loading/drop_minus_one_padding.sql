-- implicit fills short lists with item -1. Deletes it from lists without scores, which would have shown it
-- as masked, unless other ids are negative too.
delete from source where item_id = -1 and (select min(item_id) from source) = -1
