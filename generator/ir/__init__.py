"""The checked op: dtypes, arguments, typed expressions and their operators."""
