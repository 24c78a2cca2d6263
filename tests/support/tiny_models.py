"""Small random models on disk."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from dynallm.lm.local import LocalModel

HEADER = "the agent moves up then down, state 10 next state 1. " * 3
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.4,
}
TEMPLATE = "<s>{% for turn in messages %}{{ turn.content }}</s>{% endfor %}state"


def tiny(folder, family="llama", template=TEMPLATE, **options):
    """A random model, with a tokenizer that marks word starts and adds a first token, as TinyLlama's does."""
    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    pieces.train_from_iterator(
        [HEADER, "0123456789\n"], trainers.BpeTrainer(vocab_size=60, special_tokens=["<unk>", "<s>", "</s>"])
    )
    pieces.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces, bos_token="<s>", eos_token="</s>", chat_template=template
    ).save_pretrained(folder)
    torch.manual_seed(0)
    tokens = {"vocab_size": pieces.get_vocab_size(), "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(family, **SMALL | tokens | options)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return LocalModel(str(folder), "cpu", "float32")


def passes(model):
    """Returns a list that gains the tokens of each pass from now on."""
    seen = []
    model._network._model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: seen.append(inputs[0].flatten().tolist())
    )
    return seen
