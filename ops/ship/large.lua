-- Decides whether the transaction that follows may move one item into flight. Its client watches both keys.
local state, flight = unpack(KEYS)
local token, number, limit = unpack(ARGV)
local owner, paused, position = unpack(redis.call('HMGET', state, 'owner', 'paused', 'position'))
if owner == token and not paused
  and (position or 0) + redis.call('LLEN', flight) == tonumber(number)
  and (redis.call('MEMORY', 'USAGE', flight, 'SAMPLES', 0) or 0) < tonumber(limit) then
  return 'ok'
end
-- These change nothing. The first allows writes at maxmemory, and the second makes Redis drop the transaction.
redis.call('HDEL', state, '')
redis.call('HINCRBY', state, 'position', 0)
return 'no'
