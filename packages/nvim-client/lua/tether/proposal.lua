-- The buffers that show what an approval asks for.
local buffers = require('tether.buffers')
local lines = require('tether.lines')
local patch = require('tether.patch')
local render = require('tether.render')

local M = {}

---@class tether.Proposal
---@field bufs integer[] The last one holds what is proposed.
---@field original? string[] That buffer's lines, if the user may change them.
---@field ending? string What follows the last of those lines.

--- A diff tells of a missing last newline only if a hunk reaches the end of the file.
---@param path string
---@param diff string
---@return string
local function ending_of(path, diff)
  if diff:find('\n\\ ') then
    return diff:find('\n[+ ][^\n]*\n\\ ') and '' or '\n'
  end
  local stored = vim.fn.filereadable(path) == 1 and vim.fn.readfile(path, 'b') or { '' }
  return stored[#stored] == '' and '\n' or ''
end

--- The file before and after, or nothing if the diff is of more than the text of one file that can be seen from here.
---@param session tether.Session
---@param item tether.Item
---@return tether.Proposal?
local function sides(session, item)
  local files, has_remarks = patch.parse(item.diff)
  if #files ~= 1 or #files[1].hunks == 0 or has_remarks then
    return nil
  end
  local name = files[1].name
  local path = vim.startswith(name, '/') and name or vim.fs.joinpath(session.state.cwd, name)
  local buf = buffers.find(path)
  local before = buf and vim.bo[buf].modified and lines.of(buf)
    or vim.fn.filereadable(path) == 1 and vim.fn.readfile(path)
    or {}
  local after, misses = patch.apply(before, files[1].hunks, 'old')
  if misses > 0 then
    return nil
  end
  local filetype, tail = vim.filetype.match({ filename = path }), vim.fs.basename(name)
  local bufs =
    { buffers.scratch('present ' .. tail, before, filetype), buffers.scratch('proposed ' .. tail, after, filetype) }
  return { bufs = bufs, original = item.editable and lines.of(bufs[2]) or nil, ending = ending_of(path, item.diff) }
end

---@param session tether.Session
---@param item tether.Item With the whole of its text.
---@return tether.Proposal
function M.make(session, item)
  if item.diff then
    return sides(session, item) or { bufs = { buffers.scratch('proposed patch', lines.split(item.diff), 'diff') } }
  end
  local text = lines.split(item.text or item.title)
  if item.type == 'plan' then
    local buf = buffers.scratch('plan', text, 'markdown')
    return { bufs = { buf }, original = item.editable and lines.of(buf) or nil, ending = '\n' }
  elseif item.questions then
    text = {}
    for _, question in ipairs(item.questions) do
      vim.list_extend(text, lines.split('# ' .. question.question .. '\n\n'))
      for _, option in ipairs(question.options or {}) do
        table.insert(text, render.one_line(('- **%s** %s'):format(option.label, option.description or '')))
      end
    end
  elseif item.reason then
    vim.list_extend(text, { '', '# ' .. render.one_line(item.reason) })
  end
  local is_call = item.type == 'tool'
  return { bufs = { buffers.scratch(is_call and 'approval' or item.type, text, is_call and 'sh' or 'markdown') } }
end

return M
