"""What the routes share: the settings, the model and the scheduler."""

from inferproof_reference.engines.simulated import vocabulary
from inferproof_reference.engines.simulated.model import ToyModel
from inferproof_reference.engines.simulated.scheduler import Scheduler
from inferproof_reference.engines.simulated.settings import EngineSettings


class Engine:
    def __init__(self, settings: EngineSettings) -> None:
        self.settings = settings
        self.encoding = vocabulary.encoding(settings.foreign_tokenizer)
        self.model = ToyModel(self.encoding)
        self.scheduler = Scheduler(settings)
