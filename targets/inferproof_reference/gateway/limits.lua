-- One step of one key's sliding window. Times are milliseconds on Redis's clock; a limit of 0 is no limit.
-- Returns {requests used, tokens used, time until the window is empty, refusal, wait}.
local expiry, charges, leases = KEYS[1], KEYS[2], KEYS[3]
local step, call, tokens = ARGV[1], ARGV[2], tonumber(ARGV[3])
local max_requests, max_tokens, max_running = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local window, lease = tonumber(ARGV[7]), tonumber(ARGV[8])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function charge_of(id)
  return tonumber(redis.call('HGET', charges, id)) or 0
end

local function set_charge(id, amount)
  redis.call('HINCRBY', charges, 'total', string.format('%d', amount - charge_of(id)))
  redis.call('HSET', charges, id, string.format('%d', amount))
end

local function forget(id)
  set_charge(id, 0)
  redis.call('HDEL', charges, id)
  redis.call('ZREM', expiry, id)
end

local function wait_to_free(requests, amount)
  for rank = 0, redis.call('ZCARD', expiry) - 1 do
    local entry = redis.call('ZRANGE', expiry, rank, rank, 'WITHSCORES')
    requests, amount = requests - 1, amount - charge_of(entry[1])
    if requests <= 0 and amount <= 0 then return entry[2] - now end
  end
  return 0
end

for _, id in ipairs(redis.call('ZRANGEBYSCORE', expiry, '-inf', now)) do forget(id) end
redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)

local refusal, wait = 0, 0
local known = redis.call('ZSCORE', expiry, call)
if step == 'reserve' and not known then
  local requests_over = max_requests > 0 and redis.call('ZCARD', expiry) + 1 - max_requests or 0
  local tokens_over = max_tokens > 0 and charge_of('total') + tokens - max_tokens or 0
  if requests_over > 0 or tokens_over > 0 then
    refusal, wait = requests_over > 0 and 1 or 2, wait_to_free(requests_over, tokens_over)
  elseif max_running > 0 and redis.call('ZCARD', leases) >= max_running then
    refusal = 3
  else
    redis.call('ZADD', expiry, now + window + 1, call)  -- 1 more, since `now` was rounded down
    set_charge(call, tokens)
    if max_running > 0 then redis.call('ZADD', leases, now + lease, call) end
  end
elseif step == 'renew' then
  redis.call('ZADD', leases, 'XX', now + lease, call)
elseif step == 'settle' or step == 'refund' then
  redis.call('ZREM', leases, call)
  if step == 'refund' then forget(call) elseif known then set_charge(call, tokens) end
end

for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, window + lease + 1000) end
local newest = redis.call('ZRANGE', expiry, -1, -1, 'WITHSCORES')[2]
return {redis.call('ZCARD', expiry), charge_of('total'), newest and math.min(window, newest - now) or 0, refusal, wait}
