-- Finding the user's buffers, and making Tether's own.
local api = vim.api
local task = require('tether.task')

local M = {}

--- The file that a loaded, ordinary buffer stands for, with links resolved.
---@param buf integer
---@return string?
function M.path(buf)
  local name = api.nvim_buf_is_loaded(buf) and vim.bo[buf].buftype == '' and api.nvim_buf_get_name(buf) or ''
  return vim.startswith(name, '/') and (vim.uv.fs_realpath(name) or name) or nil
end

---@param path string
---@return integer?
function M.find(path)
  for _, buf in ipairs(api.nvim_list_bufs()) do
    if M.path(buf) == path then
      return buf
    end
  end
end

--- Takes up what is on disk, keeping cursor and undo. A modified buffer is left alone.
---@param buf integer
function M.reload(buf)
  local path = M.path(buf)
  if not path or vim.bo[buf].modified or not vim.uv.fs_stat(path) then
    return
  end
  local undoreload, autoread = vim.o.undoreload, vim.bo[buf].autoread
  vim.o.undoreload, vim.bo[buf].autoread = -1, true
  -- For a file that did not exist when its buffer was made, :checktime would stop to ask.
  local empty = api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= 1
  pcall(api.nvim_buf_call, buf, function()
    vim.cmd(empty and 'silent edit' or 'silent checktime ' .. buf)
  end)
  vim.o.undoreload = undoreload
  api.nvim_buf_call(buf, function()
    vim.cmd(autoread == nil and 'set autoread<' or autoread and 'setlocal autoread' or 'setlocal noautoread')
  end)
end

--- Makes all that `work` does to a buffer one undo step, even while the user is typing.
---@param buf integer
---@param work function
function M.undoable(buf, work)
  api.nvim_buf_call(buf, function()
    vim.cmd('let &l:undolevels = &l:undolevels')
    work()
    vim.cmd('let &l:undolevels = &l:undolevels')
  end)
end

--- Marks a buffer as Tether's own, and names it. The name has no slash, at which a tab line would shorten it.
---@param buf integer
---@param name string
function M.claim(buf, name)
  local taken = {}
  for _, other in ipairs(api.nvim_list_bufs()) do
    taken[vim.fs.basename(api.nvim_buf_get_name(other))] = true
  end
  name = 'Tether: ' .. name:gsub('[/%c]', ' ')
  name = taken[name] and ('%s (%d)'):format(name, buf) or name
  api.nvim_buf_call(buf, function()
    vim.cmd('silent noautocmd keepalt file ' .. vim.fn.fnameescape(name))
  end)
  vim.b[buf].tether_own = true
end

--- A read-only buffer with no file. It holds outside text, so modelines are off.
---@param name string
---@param lines string[]
---@param filetype? string
---@return integer
function M.scratch(name, lines, filetype)
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].modeline, vim.bo[buf].undolevels, vim.bo[buf].bufhidden = false, -1, 'wipe'
  M.claim(buf, name)
  api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].modifiable, vim.bo[buf].filetype = false, filetype or ''
  return buf
end

--- Keeps words of the user's that would otherwise be lost in a listed buffer, and says where they are.
---@param name string
---@param lines string[]
---@param why string
function M.rescue(name, lines, why)
  local buf = M.scratch(name, lines)
  vim.bo[buf].bufhidden, vim.bo[buf].buflisted = 'hide', true
  task.say(('%s :buffer %d has them.'):format(why, buf), vim.log.levels.WARN)
end

---@param buf integer
---@param first integer
---@param last integer
---@param lines string[]
function M.write(buf, first, last, lines)
  vim.bo[buf].modifiable = true
  api.nvim_buf_set_lines(buf, first, last, false, lines)
  vim.bo[buf].modifiable = false
end

--- Maps keys in one buffer. Each action runs as a task.
---@param buf integer
---@param keys table<string, { [1]: string, [2]: function }> A description and an action for each key.
function M.map(buf, keys)
  for key, entry in pairs(keys) do
    vim.keymap.set('n', key, function()
      task.run(entry[2])
    end, { buffer = buf, nowait = true, desc = entry[1] })
  end
end

return M
