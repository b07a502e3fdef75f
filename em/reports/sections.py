"""The report that describes an analysis."""

from em.analysis.base import Analysis
from em.analysis.modes.clusters import ClusterAnalysis
from em.analysis.modes.coins import CoinAnalysis, RateAnalysis
from em.analysis.modes.missing import MissingValueAnalysis
from em.analysis.modes.mixed import MixedAnalysis
from em.analysis.modes.sequences import SequenceAnalysis
from em.analysis.modes.survey import SurveyAnalysis
from em.reports.modes.base import ModeReport
from em.reports.modes.clusters import ClusterReport
from em.reports.modes.coins import CoinReport, RateReport
from em.reports.modes.missing import MissingValueReport
from em.reports.modes.mixed import MixedReport
from em.reports.modes.sequences import SequenceReport
from em.reports.modes.survey import SurveyReport

REPORT_CLASSES: dict[type[Analysis], type[ModeReport]] = {
    Analysis: ModeReport,
    RateAnalysis: RateReport,
    ClusterAnalysis: ClusterReport,
    CoinAnalysis: CoinReport,
    MissingValueAnalysis: MissingValueReport,
    MixedAnalysis: MixedReport,
    SurveyAnalysis: SurveyReport,
    SequenceAnalysis: SequenceReport,
}


def get_report(analysis: Analysis) -> ModeReport:
    """Return the report of the most specific class that is registered for `analysis`."""
    key = next(base for base in type(analysis).__mro__ if base in REPORT_CLASSES)
    return REPORT_CLASSES[key](analysis)
