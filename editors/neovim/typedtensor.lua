vim.lsp.config("typedtensor", {
  cmd = { "typedtensor", "lsp" },
  filetypes = { "python" },
  root_markers = { "mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg", ".git" },
})
vim.lsp.enable("typedtensor")
vim.lsp.inlay_hint.enable()
