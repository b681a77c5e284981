-- Keeps what is in a prompt when Neovim quits, for the next prompt in the same workspace.
local api = vim.api
local lines = require('tether.lines')

local M = {}

---@param buf integer A new prompt.
---@param folder string
function M.attach(buf, folder)
  local path = vim.fs.joinpath(vim.fn.stdpath('state'), 'tether', vim.fn.sha256(folder))
  if vim.fn.filereadable(path) == 1 then
    api.nvim_buf_set_lines(buf, 0, -1, false, vim.fn.readfile(path))
    vim.fn.delete(path)
  end
  api.nvim_create_autocmd('BufUnload', {
    buffer = buf,
    callback = function()
      if table.concat(lines.of(buf)):find('%S') then
        vim.fn.mkdir(vim.fs.dirname(path), 'p', tonumber('700', 8))
        vim.fn.writefile(lines.of(buf), path, 'a')
      end
    end,
  })
end

return M
