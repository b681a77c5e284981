-- The connection to one workspace's daemon. `tether rpc --stdio` starts the daemon and rides through its restarts.
local Documents = require('tether.documents')
local config = require('tether.config')
local diagnostics = require('tether.diagnostics')
local task = require('tether.task')

local LONGEST_PAUSE_MS = 10000

---@class tether.Link
---@field folder string
---@field connected boolean
---@field sessions table<string, tether.Session> Those that are attached.
---@field summaries table<string, tether.State> Of those that have changed since.
---@field documents tether.Documents
---@field rpc? vim.lsp.rpc.PublicClient
---@field pending table<function, true>
---@field pause? integer Before the next attempt. Absent while a lost connection should stay lost.
local Link = {}
Link.__index = Link

---@type table<string, tether.Link>
Link.all = {}

--- The nearest folder upward with `.git`, as the daemon has it.
---@return string
function Link.root()
  local folder = vim.uv.fs_realpath(vim.fn.getcwd()) or vim.fn.getcwd()
  return vim.fs.root(folder, '.git') or folder
end

--- The link for the current tab's folder.
---@return tether.Link
function Link.here()
  local root = Link.root()
  if not Link.all[root] then
    local self = setmetatable({ folder = root, connected = false, sessions = {}, summaries = {}, pending = {} }, Link)
    self.documents = Documents.new(root, function(method, params)
      return self.rpc and self.rpc.notify(method, params)
    end)
    Link.all[root] = self
  end
  return Link.all[root]
end

--- Inside a task: makes a request, connecting first if need be. It raises the daemon's message on an error.
---@param method string
---@param params? table
---@return table
function Link:call(method, params)
  if not self.rpc then
    self:start()
  end
  self.documents:flush()
  local problem, result = task.await(function(done)
    self:send(method, params, done)
  end)
  return problem and error(problem.message, 0) or result
end

---@param method string
---@param params? table
---@param done fun(problem?: { message: string }, result?: table)
function Link:send(method, params, done)
  self.pending[done] = true
  self.rpc.request(method, next(params or {}) and params or vim.empty_dict(), function(problem, result)
    if self.pending[done] then
      self.pending[done] = nil
      done(problem, result)
    end
  end)
end

function Link:start()
  if vim.fn.executable(config.cmd[1]) == 0 then
    error(config.cmd[1] .. ' is not on the PATH. See :checkhealth tether', 0)
  end
  local rpc
  rpc = vim.lsp.rpc.start(vim.list_extend(vim.deepcopy(config.cmd), { 'rpc', '--stdio' }), {
    notification = function(method, params)
      self:hear(method, params)
    end,
    server_request = function(method, params)
      if method == 'workspace/applyEdit' then
        return self.documents:apply(params)
      elseif method == 'editor/diagnostics' then
        return diagnostics.answer(params)
      end
      return nil, vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.MethodNotFound)
    end,
    on_exit = vim.schedule_wrap(function()
      self:lost(rpc, 'The connection to the daemon ended. See :checkhealth tether')
    end),
  }, { cwd = self.folder })
  self.rpc = rpc
  local hello = { protocolVersion = 1, clientInfo = { name = 'tether.nvim' }, capabilities = { editor = true } }
  self:send('initialize', hello, function(problem)
    if problem then
      return self:lost(rpc, problem.message)
    end
    self.connected, self.pause = true, 100
    for _, session in pairs(self.sessions) do
      task.run(session.subscribe, session)
    end
  end)
  self:send('workspace/subscribe', nil, function() end)
  self.documents:reset()
end

---@param rpc vim.lsp.rpc.PublicClient
---@param why string
function Link:lost(rpc, why)
  if self.rpc ~= rpc then
    return
  end
  local pending = self.pending
  self.rpc, self.connected, self.pending = nil, false, {}
  rpc.terminate()
  for done in pairs(pending) do
    done({ message = why })
  end
  for _, session in pairs(self.sessions) do
    session:announce({})
  end
  if self.pause and vim.v.exiting == vim.NIL then
    self.pause = math.min(self.pause * 2, LONGEST_PAUSE_MS)
    vim.defer_fn(function()
      return self.rpc or pcall(self.start, self)
    end, self.pause)
  end
end

---@param method string
---@param params table
function Link:hear(method, params)
  local session = self.sessions[params.sessionId]
  if method == 'session/event' and session then
    session:apply(params)
  elseif method == 'session/delta' and session then
    session:stream(params)
  elseif method == 'daemon/closing' and params.reason == 'stop' then
    self.pause = nil
  elseif method == 'workspace/event' then
    self.documents:reload(params.files or {})
    for _, summary in ipairs(params.sessions or {}) do
      self.summaries[summary.sessionId] = summary
      if self.sessions[summary.sessionId] then
        self.sessions[summary.sessionId]:replace_state(summary)
      end
    end
    for _, id in ipairs(params.deleted or {}) do
      self.summaries[id], self.sessions[id] = nil, nil
    end
  end
end

return Link
