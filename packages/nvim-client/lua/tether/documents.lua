-- Tells the daemon of unsaved text, and makes its edits to it. A clean buffer is never sent: the file counts.
local api = vim.api
local buffers = require('tether.buffers')
local config = require('tether.config')
local lines = require('tether.lines')

local SYNC_MS = 40
local MAX_BYTES = 8 * 1024 * 1024

---@class tether.Documents
---@field root string
---@field notify fun(method: string, params: table)
---@field open table<integer, { uri: string, lines: string[], version: integer, eol: string }> As the daemon has them.
---@field watched table<integer, true>
---@field stamps table<integer, string> Of each buffer's file, when the buffer was last clean.
---@field due table<integer, true>
local Documents = {}
Documents.__index = Documents

---@param list string[]
---@param eol string
---@return string
local function joined(list, eol)
  return #list > 0 and table.concat(list, eol) .. eol or ''
end

---@param path string
---@return string
local function stamp(path)
  local stat = vim.uv.fs_stat(path)
  return stat and ('%d.%d %d'):format(stat.mtime.sec, stat.mtime.nsec, stat.size) or ''
end

--- Where a line starts. In LSP a lone CR ends a line too.
---@param text string
---@param line integer
---@return integer
local function offset(text, line)
  local at = 1
  for _ = 1, line do
    at = text:find('[\r\n]', at) or #text
    at = at + (text:sub(at, at + 1) == '\r\n' and 2 or 1)
  end
  return at
end

---@param root string
---@param notify fun(method: string, params: table)
---@return tether.Documents
function Documents.new(root, notify)
  local self = setmetatable({ root = root, notify = notify, open = {}, watched = {}, stamps = {}, due = {} }, Documents)
  api.nvim_create_autocmd(
    { 'BufReadPost', 'BufNewFile', 'BufFilePost', 'BufWritePost', 'BufEnter', 'BufModifiedSet' },
    {
      group = api.nvim_create_augroup('tether', { clear = false }),
      callback = function(event)
        self:touch(event.buf)
      end,
    }
  )
  return self
end

--- Starts over with a new connection.
function Documents:reset()
  self.open = {}
  for _, buf in ipairs(api.nvim_list_bufs()) do
    self:sync(buf)
  end
end

---@param buf integer
function Documents:touch(buf)
  if self.due[buf] then
    return
  end
  self.due[buf] = true
  -- The first change is urgent: until it is known, the agent would write the file.
  vim.defer_fn(function()
    self:sync(buf)
  end, self.open[buf] and SYNC_MS or 0)
end

function Documents:flush()
  for buf in pairs(self.due) do
    self:sync(buf)
  end
end

---@param buf integer
function Documents:watch(buf)
  local function touch()
    self:touch(buf)
  end
  self.watched[buf] = self.watched[buf]
    or api.nvim_buf_attach(buf, false, {
      on_lines = touch,
      on_reload = touch,
      on_detach = function()
        self.watched[buf] = nil
        touch()
      end,
    })
end

---@param buf integer
function Documents:sync(buf)
  self.due[buf] = nil
  local path, known = buffers.path(buf), self.open[buf]
  local inside = path and vim.startswith(path, self.root .. '/')
  if inside then
    self:watch(buf)
    self.stamps[buf] = vim.bo[buf].modified and self.stamps[buf] or stamp(path)
  end
  local unsaved = inside
    and vim.bo[buf].modified
    and api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= MAX_BYTES
  local uri = unsaved and vim.uri_from_fname(path)
  if known and known.uri ~= uri then
    self.notify('textDocument/didClose', { textDocument = { uri = known.uri } })
    self.open[buf], known = nil, nil
  end
  if not uri or (known and known.version == vim.b[buf].changedtick) then
    return
  end
  local now = { uri = uri, lines = lines.of(buf), version = vim.b[buf].changedtick }
  now.eol = vim.bo[buf].fileformat == 'dos' and '\r\n' or '\n'
  self.open[buf] = now
  if not known then
    local document = { uri = uri, version = now.version, languageId = vim.bo[buf].filetype }
    document.text = joined(now.lines, now.eol)
    return self.notify('textDocument/didOpen', { textDocument = document, modified = true })
  end
  local first, last, changed = lines.difference(known.lines, now.lines)
  local range = { start = { line = first, character = 0 }, ['end'] = { line = last, character = 0 } }
  local whole = known.eol ~= now.eol or table.concat(known.lines):find('\r', 1, true)
  self.notify('textDocument/didChange', {
    textDocument = { uri = uri, version = now.version },
    contentChanges = {
      whole and { text = joined(now.lines, now.eol) } or { range = range, text = joined(changed, now.eol) },
    },
  })
end

--- The daemon sends one edit, of whole lines.
---@param params { edit: lsp.WorkspaceEdit, deadline: integer }
---@return lsp.ApplyWorkspaceEditResult
function Documents:apply(params)
  local change = params.edit.documentChanges[1]
  local buf = buffers.find(vim.uri_to_fname(change.textDocument.uri))
  local seconds, micros = vim.uv.gettimeofday()
  self:flush()
  local known = buf and self.open[buf]
  if seconds * 1000 + micros / 1000 > params.deadline then
    return { applied = false, failureReason = 'it came too late' }
  elseif not known or known.version ~= change.textDocument.version then
    return { applied = false, failureReason = 'the user has changed the buffer' }
  elseif not vim.bo[buf].modifiable then
    return { applied = false, failureReason = 'the buffer is not modifiable' }
  end
  local edit, text = change.edits[1], joined(known.lines, known.eol)
  text = text:sub(1, offset(text, edit.range.start.line) - 1)
    .. edit.newText
    .. text:sub(offset(text, edit.range['end'].line))
  local edited = known.eol == '\n' and vim.split(text:gsub('\n$', ''), '\n', { plain = true }) or lines.split(text)
  buffers.undoable(buf, function()
    local first, last, changed = lines.difference(known.lines, edited)
    api.nvim_buf_set_lines(buf, first, last, true, changed)
    -- Over a file that has changed meanwhile, :update would stop to ask.
    if config.save_edits and self.stamps[buf] == stamp(buffers.path(buf)) then
      pcall(vim.cmd, 'silent update')
    end
  end)
  self:sync(buf)
  return { applied = true }
end

--- Reloads the clean buffers of these files, or of the whole workspace.
---@param paths? string[]
function Documents:reload(paths)
  local wanted = {}
  for _, path in ipairs(paths or {}) do
    wanted[path] = true
  end
  for buf in pairs(self.watched) do
    if not paths or wanted[buffers.path(buf)] then
      buffers.reload(buf)
    end
  end
end

return Documents
