-- Runs busted on this interpreter. Its own launcher takes the first `lua` on PATH, often 5.1.
require "busted.runner" { standalone = false }
