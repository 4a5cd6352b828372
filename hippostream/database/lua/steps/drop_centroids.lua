#!lua
-- Takes out centroids that were fitted before the tenant's removal at this floor.
local fitted_at = redis.call('HGET', KEYS[1], 'floor')
if fitted_at and tonumber(fitted_at) < tonumber(ARGV[1]) then redis.call('DEL', KEYS[1]) end
