"""The words and codes that state how a visit ended. They are only a hint: a word's patients decide if it leaks."""

from rarecast.tables.vocabulary import ALIVE, DEAD
from rarecast.tables.words_negation import phrases

# Each is the spellings and endings of one word, or one word in several languages. A phrase has two words at most.
OUTCOME_WORDS = (
    phrases("admitted, admit, admits, admitting, admission, adm, admt, admtd, readmitted, readmission, readmit"),
    phrases("hospitalized, hospitalised, hospitalization, hospitalisation, inpatient, hospitalisé, hospitalisée"),
    phrases("ingresado, ingresada, ingresa, ingreso, hospitalizado, hospitalizada, internado, internada, internação"),
    phrases("aufgenommen, aufnahme, stationär, ricoverato, ricoverata, ricovero, opgenomen, opname, yatış, yatırıldı"),
    phrases("госпитализирован, госпитализирована, госпитализация, 입원, 入院, 住院"),
    phrases("transferred, transfered, transfer, xfer, trasladado, transferido, transféré, verlegt, 전원"),
    phrases("icu, itu, picu, nicu, micu, sicu, ccu, intensive care, uci, uti intensiva, 중환자실"),
    phrases("died, dies, die, dead, death, doa"),
    phrases("passed away, pronounced, rip"),
    phrases("autopsy, postmortem, post mortem, coroner, morgue, mortuary, funeral, autopsia, autopsie, obduktion"),
    phrases("hospice, palliative, comfort care, comfort measures"),
    phrases("fallecido, fallecida, fallece, falleció, faleceu, décédée, deceduta, умерла, скончался, vefat"),
    phrases("discharged, discharge, disch, dc, dcd, released"),
    phrases("sent home, went home, discharged home, discharge home, home"),
    phrases("alta, entlassen, entlassung, dimesso, dimessa, ontslagen, taburcu, выписан, выписана, 퇴원, 귀가"),
    phrases("出院, 退院, 帰宅"),
    *((word,) for word in sorted(DEAD | ALIVE)),
)

# How codes start, without their points: ICD-10, then ICD-9
OUTCOME_CODES = phrases(
    "r95, r96, r98, r99, i461, g9382, o95, p95, z371, z515, z66",
    "798, 7999, 34882, 6564, v271, v667, v4986",
)
