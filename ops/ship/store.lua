-- What a transport does to Redis, apart from moving large items. ARGV[1] names the operation.
-- Each is atomic and safe to repeat. docs/redis.md describes the stored format.
local source, flight, state, side = unpack(KEYS)

local saved = {}
local fields = redis.call('HGETALL', state)
for i = 1, #fields, 2 do saved[fields[i]] = fields[i + 1] end
if (saved.version or '1') ~= '1' then
  return redis.error_reply('ERR ' .. state .. ' has format ' .. saved.version .. '; this release reads format 1')
end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
-- Items are numbered as they enter the flight list. This is the number of its head.
local position = tonumber(saved.position or 0)

local function set(...) redis.call('HSET', state, 'version', 1, ...) end

-- At maxmemory Redis refuses a script whose first write could use memory, and no other.
local function allow_writes() redis.call('HDEL', state, '') end

-- A lease that ends in over a minute was written under a clock that has since been put back.
local function owner()
  local left = (saved.expires or 0) - now
  return left > 0 and left <= 60000 and saved.owner or nil
end

-- Nil if the key is not a list.
local function source_length() return tonumber(redis.pcall('LLEN', source)) end

local function note_problem(problem)
  if problem ~= '' then set('problem', problem, 'failing_since', saved.failing_since or now) end
end

local function clear_problem()
  if saved.problem then redis.call('HDEL', state, 'problem', 'failing_since') end
  saved.problem, saved.failing_since = nil, nil
end

local function drop_until(number)
  if number <= position then return end
  redis.call('LTRIM', flight, number - position, -1)
  redis.call('HINCRBY', state, 'shipped', number - position)
  set('position', number, 'last_success', now)
  position = number
  clear_problem()
end

-- Removes the items numbered below done. Those listed in aside go to the side list.
local function settle(done, aside)
  done = math.min(done, position + redis.call('LLEN', flight))
  for word in aside:gmatch('%d+') do
    local number = tonumber(word)
    if number >= position and number < done then
      drop_until(number)
      redis.call('LMOVE', flight, side, 'LEFT', 'RIGHT')
      redis.call('HINCRBY', state, 'oversize', 1)
      position = position + 1
      set('position', position)
    end
  end
  drop_until(done)
end

local anyone, fenced = {}, {}

function anyone.look()
  local in_flight = redis.call('LLEN', flight)
  return {'ok', cjson.encode({
    Backlog = in_flight + (source_length() or 0), InFlight = in_flight, Now = now,
    Shipped = tonumber(saved.shipped), Oversize = tonumber(saved.oversize), LastSuccess = tonumber(saved.last_success),
    Paused = saved.paused ~= nil, Owner = owner(), Mail = saved.mail,
    Problem = saved.problem, FailingSince = tonumber(saved.failing_since),
  })}
end

function anyone.pause()
  allow_writes()
  set('paused', 1)
  return {'ok'}
end

function anyone.resume()
  -- Time spent paused is not time spent failing.
  if redis.call('HDEL', state, 'paused') == 1 and saved.problem then set('failing_since', now) end
  return {'ok'}
end

function anyone.mail(old, new)
  allow_writes()
  if (saved.mail or '') == old then set('mail', new) end
  return {'ok'}
end

function anyone.claim(token, lease)
  if saved.paused or (owner() or token) ~= token then return {'yield'} end
  allow_writes()
  set('owner', token, 'expires', now + lease)
  return {'ok', string.format('%d', position)}
end

function fenced.renew(lease, problem)
  set('expires', now + lease) -- also in a pause, while the owner waits for its last confirms
  if saved.paused then return {'yield'} end
  if problem ~= '' and redis.call('LLEN', flight) > 0 then note_problem(problem) end
  return {'ok'}
end

function fenced.release(done, aside, problem)
  settle(tonumber(done), aside)
  note_problem(problem)
  redis.call('HDEL', state, 'owner', 'expires')
  return {'ok'}
end

-- Settles, then reads the items from the number first on: those in flight, then new ones.
-- It returns how many are left, and the items.
function fenced.step(done, aside, first, count, bytes)
  settle(tonumber(done), aside)
  local skip, length = first - position, redis.call('LLEN', flight)
  -- Out of range if Redis has gone back in time, to a snapshot or a replica that lagged.
  if saved.paused or skip < 0 or skip > length then return {'yield'} end

  local waiting = source_length()
  local unread = length - skip + (waiting or 0)
  if unread == 0 and not waiting then return {'wrongtype', redis.call('TYPE', source).ok} end
  if unread == 0 and length == 0 then clear_problem() end

  -- One at a time, since nothing tells the size of a range before it is read.
  local reply, taken = {'ok', ''}, 0
  count, bytes = math.min(tonumber(count), unread), tonumber(bytes)
  while taken < count and bytes > 0 do
    local item
    if skip + taken < length then
      item = redis.call('LINDEX', flight, skip + taken)
    else
      item = redis.call('LMOVE', source, flight, 'LEFT', 'RIGHT')
    end
    taken, bytes = taken + 1, bytes - #item
    reply[taken + 2] = item
  end
  reply[2] = string.format('%d', unread - taken)
  return reply
end

if anyone[ARGV[1]] then return anyone[ARGV[1]](unpack(ARGV, 2)) end
if saved.owner ~= ARGV[2] then return {'yield'} end
allow_writes()
return fenced[ARGV[1]](unpack(ARGV, 3))
