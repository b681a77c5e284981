local config = require('tether.config')

local M = {}

function M.check()
  local health = vim.health
  health.start('Tether')
  if vim.fn.has('nvim-0.10') == 0 then
    return health.error('Neovim 0.10 or later is needed.')
  elseif vim.fn.executable(config.cmd[1]) == 0 then
    return health.error(
      config.cmd[1] .. ' is not on the PATH.',
      "Install Tether, or set `cmd` in require('tether').setup()."
    )
  end
  local doctor = vim.system(vim.list_extend(vim.deepcopy(config.cmd), { 'doctor', '--json', '--offline' })):wait(30000)
  local ok, checks = pcall(vim.json.decode, doctor.stdout)
  if not ok then
    return health.error('`tether doctor` did not answer: ' .. (doctor.stderr or ''))
  end
  for _, check in ipairs(checks) do
    local report = ({ ok = health.ok, warning = health.warn })[check.status] or health.error
    report(('%s: %s'):format(check.name, check.text), check.remedy)
  end
end

return M
