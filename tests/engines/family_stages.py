"""Each function runs one family's heaviest stages on an engine, and returns their outputs by module class."""

import torch

from studio.families.ace_step import dit
from studio.families.ace_step.pipeline import AceStep
from studio.families.gpt_sovits import gpt
from studio.families.gpt_sovits.checkpoint_info import read_gpt_info
from studio.families.gpt_sovits.files import GPT_FILES, WeightsFile
from studio.families.gpt_sovits.pipeline import load_gpt
from studio.families.moss_realtime import codec_networks
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.language_model import LanguageModel, LocalTransformer
from studio.families.omnivoice.networks import Backbone
from studio.families.omnivoice.predictor import CodePredictor, InputSequence
from studio.nn.qwen3 import Qwen3
from tests.families.gpt_sovits.helpers import REPOSITORY
from tests.support.helpers import ACE_STEP
from tests.support.packs import Pack

ACE, OMNIVOICE, SOVITS, MOSS = map(Pack, ("ace-step", "omnivoice", "gpt-sovits", "moss-realtime"))


def first_case(pack, name):
    return pack.stage_cases(name)[0].values[0]


def given(pack, name):
    return pack.arrays(first_case(pack, name))


def velocity(stages):
    inputs = given(ACE, "dit")
    memory = stages.memory(inputs["context"])
    times = stages.timesteps(inputs["timestep"])
    return {
        dit.CrossAttentionMemory: torch.stack(memory),
        dit.Dit: stages.dit(inputs["latents"], *times, torch.ones(1), *memory),
    }


def ace_step(root, engine):
    return velocity(AceStep(root(ACE) / ACE_STEP, engine).stages)


def omnivoice(root, engine):
    predictor, x = CodePredictor(root(OMNIVOICE) / "k2-fsa/OmniVoice", engine), given(OMNIVOICE, "backbone_cond")
    return {Backbone: next(predictor.logits([InputSequence(x["embeddings"], len(x["embeddings"]))]))}


def gpt_sovits(root, engine):
    part, path = next(iter(GPT_FILES.items()))
    model = load_gpt(read_gpt_info(WeightsFile(root(SOVITS) / REPOSITORY / path, part)), engine)
    context, x = model.decoder.open(2, 64), model.embeddings.embed_tokens(torch.arange(0, 960, 12).reshape(2, 40))
    return {gpt.GptTransformer: torch.stack([context(piece) for piece in x.split([36, 1, 1, 1, 1], 1)])}


def moss_realtime(root, engine):
    folder = root(MOSS) / "OpenMOSS-Team"
    model, codec = LanguageModel(folder / "MOSS-TTS-Realtime", engine), Codec(folder / "MOSS-Audio-Tokenizer", engine)
    rows, local, logits = given(MOSS, "backbone")["rows"][None, -40:], given(MOSS, "local"), []
    context, play = model.backbone.open(1, 64), codec.open_decoder()
    model.frame(local["hidden"], lambda own, codebook: logits.append(own) or local["codes"][:, codebook])
    sounds = [play(frames).samples for frames in given(MOSS, "codec_decode")["codes"][:6].split(2)]
    return {
        Qwen3: torch.cat([model.read(context, piece) for piece in rows.split([38, 1, 1], 1)], 1),
        LocalTransformer: torch.stack(logits),
        codec_networks.CodecTransformer: torch.cat(list(map(torch.from_numpy, sounds)), 1),
    }
