-- A search index is two vector sets: {sparse, crowd}. Many vectors that lie close together link
-- only to each other, and cut the rest of an approximate index off. So a vector that already has
-- a few close neighbours in the first set goes into the second.

local INSERTION_EFFORT, CROWDING_EFFORT = 100, 24
local CLOSE_SCORE, MOST_CLOSE = 0.9, 3 -- a cosine of 0.8
local MOST_SEARCHED_EXACTLY = 8192
local WRONG_DIMENSIONS = 'the vector does not have the dimensions of the index'

local function fits(index, vector)
  for _, set in ipairs(index) do
    if redis.call('EXISTS', set) == 1 then return #vector == 4 * redis.call('VDIM', set) end
  end
  return true
end

local function set_holding(index, element)
  return index[2] and redis.call('VISMEMBER', index[2], element) == 1 and index[2] or index[1]
end

-- VADD on an existing element does not reach the append-only file, so the element must be new.
local function add_vector(index, vector, element, may_crowd, attributes)
  local close = may_crowd and redis.call('VSIM', index[1], 'FP32', vector, 'WITHSCORES',
    'COUNT', MOST_CLOSE, 'EF', CROWDING_EFFORT) or {}
  local set = tonumber(close[2 * MOST_CLOSE] or 0) >= CLOSE_SCORE and index[2] or index[1]
  redis.call('VADD', set, 'FP32', vector, element, 'EF', INSERTION_EFFORT, 'SETATTR', attributes or '')
end

local function packed_vector(set, element)
  local values = redis.call('VEMB', set, element)
  for i, value in ipairs(values) do values[i] = struct.pack('<f', tonumber(value)) end
  return table.concat(values)
end

-- When one of the few that stand for a crowd goes, another takes its place.
local function remove_vector(index, element)
  local sparse, crowd = unpack(index)
  if redis.call('VREM', crowd, element) == 1 then return end
  local nearest = redis.call('EXISTS', crowd) == 1 and redis.call('VSIM', crowd,
    'FP32', packed_vector(sparse, element), 'WITHSCORES', 'COUNT', 1, 'EF', CROWDING_EFFORT) or {}
  redis.call('VREM', sparse, element)
  if tonumber(nearest[2] or 0) >= CLOSE_SCORE then
    local heir = nearest[1]
    add_vector(index, packed_vector(crowd, heir), heir, false, redis.call('VGETATTR', crowd, heir))
    redis.call('VREM', crowd, heir)
  end
end

-- One set's nearest elements, each followed by its score. In a script VSIM runs on the main
-- thread, which avoids its race with VREM in Redis 8.8.0.
local function nearest_in(set, vector, count, effort, options)
  local query = {'VSIM', set, 'FP32', vector, 'WITHSCORES', 'COUNT', count,
    'EF', math.max(effort, count), unpack(options or {})}
  if redis.call('VCARD', set) <= MOST_SEARCHED_EXACTLY then table.insert(query, 'TRUTH') end
  return redis.call(unpack(query))
end

local hexadecimal

-- As Redis holds it, with 8 bits a dimension.
local function vector_in_hex(index, element)
  if not hexadecimal then
    hexadecimal = {}
    for byte = 0, 255 do hexadecimal[string.char(byte)] = string.format('%02x', byte) end
  end
  return (redis.call('VEMB', set_holding(index, element), element, 'RAW')[2]:gsub('.', hexadecimal))
end

-- An exact search among the elements of the first few sources, which `elements_of` gives as rows
-- that begin with the element. Returns JSON: how many sources it took, and the rows with scores.
local function search_among(index, vector, sources, elements_of)
  local MOST_SCORED, BYTES_AT_ONCE = 512, 1024
  local query, signed, length = {}, {}, 0
  for i = 1, #vector / 4 do
    query[i] = struct.unpack('<f', vector, 4 * i - 3)
    length = length + query[i] ^ 2
  end
  for byte = 0, 255 do signed[byte] = byte < 128 and byte or byte - 256 end

  -- As VSIM would score it.
  local function score(element)
    local raw, dot = redis.call('VEMB', set_holding(index, element), element, 'RAW'), 0
    for start = 0, #query - 1, BYTES_AT_ONCE do
      local bytes = {raw[2]:byte(start + 1, start + BYTES_AT_ONCE)}
      for i = 1, #bytes do dot = dot + query[start + i] * signed[bytes[i]] end
    end
    return (1 + dot * tonumber(raw[4]) / 127 / math.sqrt(length)) / 2
  end

  local taken, rows, seen = 0, {}, {}
  while taken < #sources and #rows < MOST_SCORED do
    taken = taken + 1
    for _, row in ipairs(elements_of(sources[taken])) do
      if not seen[row[1]] then
        seen[row[1]] = true
        table.insert(row, 1, score(row[1]))
        table.insert(rows, row)
      end
    end
  end
  return cjson.encode({taken, rows})
end
