-- Exits from the callback that arg[1] names, and closes the Lua state on the way. luv's finalizer
-- then closes every handle, drains the loop and closes it, all inside that callback.
local uv = require("luv")

local function record_maps_and_exit()
  local output = assert(io.open(os.getenv("MAPS_DIR") .. "/luv", "w"))
  output:write(assert(io.open("/proc/self/maps")):read("*a"))
  output:close()
  io.write("exiting from ", arg[1], "\n")
  os.exit(0, true)
end

local function open_socket_pair()
  local fds = uv.socketpair()
  local first, second = uv.new_pipe(), uv.new_pipe()
  first:open(fds[1])
  second:open(fds[2])
  return first, second
end

local scenarios = {}

function scenarios.timer()
  uv.new_timer():start(1, 1, record_maps_and_exit)
end

function scenarios.idle()
  uv.new_idle():start(record_maps_and_exit)
end

function scenarios.async()
  uv.new_async(record_maps_and_exit):send()
end

function scenarios.read()
  local reader, writer = open_socket_pair()
  reader:read_start(record_maps_and_exit)
  writer:write("data")
end

function scenarios.write()
  open_socket_pair():write("data", record_maps_and_exit)
end

function scenarios.stat()
  uv.fs_stat(".", record_maps_and_exit)
end

function scenarios.signal()
  uv.new_signal():start("sigusr1", record_maps_and_exit)
  uv.kill(uv.os_getpid(), "sigusr1")
end

function scenarios.child_exit()
  assert(uv.spawn("true", {}, record_maps_and_exit))
end

uv.new_timer():start(3600000, 0, function() end) -- An unrelated handle for the finalizer to close.
scenarios[arg[1]]()
uv.run()
error("uv.run returned before the callback exited")
