#!lua flags=no-writes
-- uses index, graph
-- Scores these documents' passages, as rows of {score, passage id}.
return search_among(index, ARGV[1], cjson.decode(ARGV[2]), function(source)
  local rows = {}
  for i, id in ipairs(passages_of(source)) do rows[i] = {id} end
  return rows
end)
