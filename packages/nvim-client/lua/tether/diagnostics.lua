-- Answers `editor/diagnostics`.
local api = vim.api
local buffers = require('tether.buffers')
local task = require('tether.task')

--- A server may clear a file's diagnostics before it sends the new ones.
local SETTLE_MS = 300
local MAX_BORROWED = 20
local MAX_EACH = 200

local M = {}

--- Buffers that were loaded only for their language server, oldest first.
---@type integer[]
local borrowed = {}

--- Loads a file out of sight, if a running language server would take it.
---@param path string
---@return integer?
local function borrow(path)
  local extension, stat = vim.fn.fnamemodify(path, ':e'), vim.uv.fs_stat(path)
  -- Some names, such as *.ts, get a file type only from their content.
  local filetype = vim.filetype.match({ filename = path })
  local served = vim.iter(api.nvim_list_bufs()):any(function(buf)
    local alike = vim.bo[buf].filetype == filetype or vim.fn.fnamemodify(api.nvim_buf_get_name(buf), ':e') == extension
    return alike and #vim.lsp.get_clients({ bufnr = buf }) > 0
  end)
  if not served or not stat or stat.type ~= 'file' or stat.size > 1024 * 1024 then
    return nil
  end
  local buf = vim.fn.bufadd(path)
  -- Another editor's swap file must not raise a question here.
  vim.bo[buf].swapfile = false
  api.nvim_create_autocmd('BufWinEnter', { buffer = buf, once = true, command = 'let &l:swapfile = &g:swapfile' })
  vim.fn.bufload(buf)
  table.insert(borrowed, buf)
  local oldest = #borrowed > MAX_BORROWED and vim.fn.getbufinfo(table.remove(borrowed, 1))[1]
  if oldest and oldest.listed == 0 and oldest.changed == 0 and #oldest.windows == 0 then
    api.nvim_buf_delete(oldest.bufnr, {})
  end
  return buf
end

---@param buf integer
---@return integer
local function errors(buf)
  return vim.diagnostic.count(buf)[vim.diagnostic.severity.ERROR] or 0
end

--- Neovim pulls diagnostics only for buffers that a window shows.
---@param buf integer
local function pull(buf)
  local method = 'textDocument/diagnostic'
  if api.nvim_buf_is_loaded(buf) and #vim.lsp.get_clients({ bufnr = buf, method = method }) > 0 then
    vim.lsp.buf_request(buf, method, { textDocument = { uri = vim.uri_from_bufnr(buf) } })
  end
end

--- Waits until a buffer has more errors, its diagnostics have settled, or the time is up.
---@param buf integer
---@param ms integer
local function settle(buf, ms)
  local timer, deadline, before = assert(vim.uv.new_timer()), vim.uv.now() + ms, errors(buf)
  local listener
  task.await(function(done)
    timer:start(ms, 0, done)
    if #vim.fn.win_findbuf(buf) == 0 then
      vim.schedule(function()
        pull(buf)
      end)
    end
    listener = api.nvim_create_autocmd('DiagnosticChanged', {
      buffer = buf,
      callback = function()
        if timer:is_active() then
          timer:start(errors(buf) > before and 20 or math.max(0, math.min(SETTLE_MS, deadline - vim.uv.now())), 0, done)
        end
      end,
    })
  end)
  timer:close()
  pcall(api.nvim_del_autocmd, listener)
end

--- Runs in a coroutine.
---@param params { uri?: string, waitMs?: integer }
---@return { items: lsp.PublishDiagnosticsParams[] }
function M.answer(params)
  if params.uri then
    local path = vim.uri_to_fname(params.uri)
    local open = buffers.find(path)
    local buf = open or borrow(path)
    if open then
      buffers.reload(open)
    end
    if buf and (not open or #vim.lsp.get_clients({ bufnr = buf }) > 0) then
      settle(buf, params.waitMs or 0)
    end
  end
  local by_buffer = {}
  for _, each in ipairs(vim.diagnostic.get(nil, { severity = { min = vim.diagnostic.severity.WARN } })) do
    by_buffer[each.bufnr] = by_buffer[each.bufnr] or { uri = vim.uri_from_bufnr(each.bufnr), diagnostics = {} }
    local list = by_buffer[each.bufnr].diagnostics
    local line = api.nvim_buf_get_lines(each.bufnr, each.lnum, each.lnum + 1, false)[1] or ''
    local start = { line = each.lnum, character = vim.fn.strutf16len(line:sub(1, each.col):gsub('%z', ' '), true) }
    if #list < MAX_EACH then
      table.insert(
        list,
        { range = { start = start, ['end'] = start }, severity = each.severity, message = each.message }
      )
    end
  end
  return { items = vim.tbl_values(by_buffer) }
end

return M
