from . import estimate as estimate
from . import plan as plan
from .engine.errors import InputError as InputError
from .engine.errors import RunError as RunError
from .engine.errors import UnfinishedError as UnfinishedError
from .engine.output.results import Results as Results
from .engine.output.results import load as load
from .engine.plugins.decorators import estimator as estimator
from .engine.plugins.decorators import measure as measure
from .engine.plugins.decorators import model as model
from .engine.plugins.decorators import step as step
from .engine.steps.outputs import Estimate as Estimate
from .estimators.censored.population import censored_correlation as censored_correlation
from .estimators.censored.population import uncensored_correlation as uncensored_correlation
from .estimators.margins import categories as categories
from .estimators.margins import correlated as correlated
from .estimators.margins import shaped as shaped
from .experiments.models.censored import censor as censor
from .solving import solve as solve
from .studies import check as check
from .studies import plot as plot
from .studies import replay as replay
from .studies import run as run

__version__: str
