"""The tokenizer that cuts Chinese into words, which are written without spaces."""

from functools import cache

import jieba


@cache
def chinese_tokenizer() -> jieba.Tokenizer:
    # Left to initialise itself, jieba logs to the console and trusts a cache in the shared temporary folder.
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer
