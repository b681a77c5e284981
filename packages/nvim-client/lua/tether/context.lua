-- What the user can add to the next prompt, as the protocol's attachments.
local api = vim.api
local buffers = require('tether.buffers')
local lines = require('tether.lines')
local task = require('tether.task')

---@alias tether.Attachment { type: string, name: string, text?: string, path?: string }

---@param buf integer
---@return string
local function name_of(buf)
  local name = vim.fn.fnamemodify(api.nvim_buf_get_name(buf), ':.')
  return name ~= '' and name or 'an unnamed buffer'
end

---@param name string
---@param list string[]
---@return tether.Attachment
local function text(name, list)
  return #list > 0 and { type = 'text', name = name, text = table.concat(list, '\n') }
    or error('There is no ' .. name .. '.', 0)
end

---@param entries { bufnr: integer, lnum: integer, text: string }[]
---@return string[]
local function located(entries)
  return vim.tbl_map(function(entry)
    return entry.bufnr > 0 and ('%s:%d: %s'):format(name_of(entry.bufnr), entry.lnum, entry.text) or entry.text
  end, entries)
end

--- Each runs inside a task.
---@type table<string, fun(first?: integer, last?: integer): tether.Attachment>
local M = {}

function M.selection(first, last)
  first, last = first or vim.fn.line("'<"), last or vim.fn.line("'>")
  return text(('%s:%d-%d'):format(name_of(0), first, last), api.nvim_buf_get_lines(0, first - 1, last, false))
end

function M.buffer()
  local path = buffers.path(api.nvim_get_current_buf())
  return path and { type = 'file', name = name_of(0), path = path } or text(name_of(0), lines.of(0))
end

function M.diagnostics()
  local buf = buffers.path(api.nvim_get_current_buf()) and 0 or nil
  return text('list of diagnostics', located(vim.diagnostic.toqflist(vim.diagnostic.get(buf))))
end

function M.quickfix()
  return text('quickfix list', located(vim.fn.getqflist()))
end

function M.diff()
  local git = task.await(function(done)
    vim.system({ 'git', 'diff', '--no-color', '--no-ext-diff', 'HEAD' }, { cwd = vim.fn.getcwd() }, done)
  end)
  return git.code == 0 and text('git diff', lines.split(git.stdout)) or error(git.stderr, 0)
end

return M
