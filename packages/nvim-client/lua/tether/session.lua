-- A session's view: a snapshot, and the events and deltas since.
local PAGE = 100

---@class tether.Session
---@field id string
---@field link tether.Link
---@field seq integer
---@field state tether.State
---@field items table<string, tether.Item>
---@field approvals table<string, tether.Item> Those that are pending.
---@field before? integer Where the next older page starts.
---@field listeners fun(ids: string[])[] Told which items have changed.
---@field announced? string
local Session = {}
Session.__index = Session

---@param item tether.Item
---@return boolean
local function is_open(item)
  return item.status == 'running' or item.status == 'pending' or item.status == 'queued'
end

---@param page { items: tether.Item[], enclosingTurn?: tether.Item } An answer to `session/snapshot`.
---@return tether.Item[]
local function items_of(page)
  return vim.list_extend({ page.enclosingTurn }, page.items)
end

--- Inside a task.
---@param link tether.Link
---@param id string
---@return tether.Session
function Session.attach(link, id)
  local snapshot = not link.sessions[id] and link:call('session/snapshot', { sessionId = id, limit = PAGE })
  if link.sessions[id] then
    return link.sessions[id]
  end
  local self = setmetatable({ id = id, link = link, items = {}, approvals = {}, listeners = {} }, Session)
  self.seq, self.state, self.before = snapshot.seq, snapshot.state, snapshot.before
  for _, item in ipairs(items_of(snapshot)) do
    self:put(item)
  end
  link.sessions[id] = self
  self:subscribe()
  self:emit('TetherAttached', {})
  return self
end

--- Inside a task.
---@param method string
---@param params? table
---@return table
function Session:call(method, params)
  return self.link:call(method, vim.tbl_extend('keep', params or {}, { sessionId = self.id }))
end

function Session:subscribe()
  self:call('session/subscribe', { afterSeq = self.seq, deltas = true })
  self:announce({})
end

--- Inside a task.
function Session:load_older()
  local before = self.before
  if not before then
    return
  end
  self.before = nil
  local ok, page = pcall(self.call, self, 'session/snapshot', { before = before, limit = PAGE })
  self.before = not ok and before or page.before
  local ids = {}
  for _, item in ipairs(ok and items_of(page) or {}) do
    if item.order < before and not self.items[item.id] then
      ids[#ids + 1] = self:put(item)
    end
  end
  self:announce(ids)
end

--- Inside a task: an item with the whole of what it previews.
---@param item tether.Item
---@return tether.Item
function Session:whole(item)
  local rest = item.truncated and self:call('item/get', { sessionId = item.from, itemId = item.id }) or {}
  return vim.tbl_extend('force', item, rest)
end

---@return boolean
function Session:busy()
  return self.state.status == 'running' or self.state.status == 'waiting'
end

---@param item tether.Item
---@return string
function Session:put(item)
  self.items[item.id] = item
  self.approvals[item.id] = item.kind == 'approval' and item.status == 'pending' and item or nil
  return item.id
end

---@param event { seq: integer, items?: tether.Item[], removed?: string[], state?: table }
function Session:apply(event)
  if event.seq <= self.seq then
    return
  end
  self.seq = event.seq
  local ids = {}
  for key, value in pairs(event.state or {}) do
    self.state[key] = value ~= vim.NIL and value or nil
  end
  for _, item in ipairs(event.items or {}) do
    ids[#ids + 1] = self:put(item)
    if item.kind == 'turn' and not is_open(item) then
      self:emit('TetherTurnEnded', { turn = item.turn, outcome = item.status })
    elseif self.approvals[item.id] then
      self:emit('TetherApproval', { approvalId = item.id, type = item.type, title = item.title })
    elseif (item.effect == 'execute' or item.kind == 'job') and not is_open(item) then
      -- The daemon does not name the ignored files that a command changes.
      self.link.documents:reload()
    end
  end
  for _, id in ipairs(event.removed or {}) do
    ids[#ids + 1], self.items[id], self.approvals[id] = id, nil, nil
  end
  self:announce(ids)
end

---@param delta { itemId: string, field: string, offset: integer, text: string }
function Session:stream(delta)
  local item = self.items[delta.itemId]
  if item and is_open(item) then
    item[delta.field] = (delta.offset > 0 and item[delta.field] or '') .. delta.text
    self:announce({ item.id })
  end
end

--- Neovim before 0.12 drops the nulls with which an event clears a key, so the workspace's summary has the last word.
---@param state tether.State
function Session:replace_state(state)
  self.state = state
  self:announce({})
end

---@param ids string[]
function Session:announce(ids)
  for _, listen in ipairs(self.listeners) do
    listen(ids)
  end
  if self.announced ~= self.state.status then
    self.announced = self.state.status
    self:emit('TetherStatus', { status = self.state.status })
    vim.cmd('redrawstatus!')
  end
end

---@param name string
---@param data table
function Session:emit(name, data)
  data.sessionId = self.id
  vim.schedule(function()
    vim.api.nvim_exec_autocmds('User', { pattern = name, data = data, modeline = false })
  end)
end

return Session
