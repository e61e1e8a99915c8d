"""The papers that the Methods cite, and the text that the authors supply."""

from rarecast.report.blocks import Gap, Paragraph
from rarecast.results import Results
from rarecast.spec.paper import PaperSpec

__all__ = ["References", "from_authors"]

_PAPERS = {
    "bias_correction": "Tsamardinos I, Greasidou E, Borboudakis G. Bootstrapping the out-of-sample predictions for "
    "efficient and accurate cross-validation. Mach Learn 2018;107:1895-1922.",
    "decision_curve": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. "
    "Med Decis Making 2006;26:565-574.",
    "delong": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated receiver "
    "operating characteristic curves. Biometrics 1988;44:837-845.",
    "hartung_knapp": "Hartung J, Knapp G. On tests of the overall treatment effect in meta-analysis with normally "
    "distributed responses. Stat Med 2001;20:1771-1782.",
    "ici": "Austin PC, Steyerberg EW. The Integrated Calibration Index (ICI) and related metrics for quantifying the "
    "calibration of logistic regression models. Stat Med 2019;38:4051-4065.",
    "instability": "Riley RD, Collins GS. Stability of clinical prediction models developed using statistical or "
    "machine learning methods. Biom J 2023;65:2200302.",
    "little": "Little RJA. A test of missing completely at random for multivariate data with missing values. "
    "J Am Stat Assoc 1988;83:1198-1202.",
    "pooling": "Airola A, Pahikkala T, Waegeman W, De Baets B, Salakoski T. An experimental comparison of "
    "cross-validation techniques for estimating the area under the ROC curve. Comput Stat Data Anal 2011;55:1828-1844.",
    "probast": "Moons KGM, Damen JAA, Kaul T, et al. PROBAST+AI: an updated quality, risk of bias, and applicability "
    "assessment tool for prediction models using regression or artificial intelligence methods. BMJ 2025;388:e082505.",
    "proportional_hazards": "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted "
    "residuals. Biometrika 1994;81:515-526.",
    "sample_size": "Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for developing a "
    "clinical prediction model. BMJ 2020;368:m441.",
    "shap": "Lundberg SM, Lee SI. A unified approach to interpreting model predictions. Proc NeurIPS 2017:4765-4774.",
    "spiegelhalter": "Spiegelhalter DJ. Probabilistic prediction in patient management and clinical trials. "
    "Stat Med 1986;5:421-433.",
    "tripod": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting clinical "
    "prediction models that use regression or machine learning methods. BMJ 2024;385:e078378.",
}


class References:
    """Collects the papers that are cited, and numbers them in the order of first citing."""

    def __init__(self) -> None:
        self.cited: list[str] = []

    def __call__(self, source: str) -> str:
        """Cite a key of `_PAPERS`, or a citation from the catalogue, and return its mark, such as " [3]"."""
        if not source:
            return ""
        citation = _PAPERS.get(source, source)
        if citation not in self.cited:
            self.cited.append(citation)
        return f" [{self.cited.index(citation) + 1}]"


def from_authors(results: Results, key: str) -> list[Paragraph | Gap]:
    """Return the authors' text under this key of [paper], or a gap that says what to write."""
    if text := (getattr(results.design.spec.paper, key) or "").strip():
        return [Paragraph(" ".join(each.split())) for each in text.split("\n\n") if each.strip()]
    return [Gap(f"{PaperSpec.model_fields[key].description} In study.toml, this is {key} under [paper].")]
