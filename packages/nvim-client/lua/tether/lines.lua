local M = {}

---@param text? string
---@return string[]
function M.split(text)
  local lines, at = {}, 1
  text = text or ''
  while at <= #text do
    local stop = text:find('\n', at, true) or #text + 1
    lines[#lines + 1] = text:sub(at, text:byte(stop - 1) == 13 and stop - 2 or stop - 1)
    at = stop + 1
  end
  return lines
end

--- The one stretch in which two lists differ: `old[first + 1 .. last]` has become `lines`.
---@param old string[]
---@param new string[]
---@return integer first
---@return integer last
---@return string[] lines
function M.difference(old, new)
  local first, shared, most = 0, 0, math.min(#old, #new)
  while first < most and old[first + 1] == new[first + 1] do
    first = first + 1
  end
  while first + shared < most and old[#old - shared] == new[#new - shared] do
    shared = shared + 1
  end
  return first, #old - shared, vim.list_slice(new, first + 1, #new - shared)
end

---@param buf integer
---@return string[]
function M.of(buf)
  return vim.api.nvim_buf_get_lines(buf, 0, -1, false)
end

return M
