"""The words that stand beside a person's name in a note. Phrases are in lower case."""

import re

from rarecast.tables.words_negation import phrases

# The word after these is never read, whatever it is.
TITLES = phrases("dr, drs, dra, mr, mrs, mx, prof, mme, mlle, sra, srta, herr, herrn, dott, dhr, mevr, signed by")

# A word that mostly follows these is a name.
CUES = phrases(
    "ms, miss, sir, doctor, professor, nurse, rn, np, midwife, sister, paramedic, surgeon, attending, signed, name",
    "named, seen by, reviewed by, examined by, assessed by, triaged by, referred by, dictated by, written by",
    "discussed with, d/w, spoke to, spoke with",
    "sr, señor, señora, don, doña, doctora, enfermera, enfermero, nombre, firmado, atendido por, visto por",
    "senhor, senhora, dona, doutor, doutora, enfermeira, enfermeiro, enf, nome, assinado",
    "monsieur, madame, docteur, infirmière, infirmier, nom, signé, vu par, vue par",
    "frau, schwester, pfleger, gez, signor, signora, dottor, dottoressa, infermiere, meneer, mevrouw, dokter, naam",
    "hemşire, doktor, sayın, врач, доктор, медсестра, фио",
)

# In scripts without spaces or capitals, a name stands just before or just after these.
TITLES_AFTER = phrases("医生, 醫生, 医师, 醫師, 医師, 先生, 女士, 护士, 護士, 主任, 教授, 看護師, さん, 氏")
KOREAN_TITLES_AFTER = phrases("선생님, 교수님, 교수, 간호사, 님, 씨")
TITLES_BEFORE = phrases("姓名, 氏名, 签名, 簽名, 署名, 성명, 이름, นายแพทย์, นางสาว, นาย, นาง, นพ, พญ")

# Words that follow a title or a cue without being a name
NOT_NAMES = phrases(
    "a, an, the, at, in, on, to, of, for, from, by, as, about, that, this, his, her, their, who, had, have, did, will",
    "said, says, told, sent, saw, advised, called, noted, notes, note, aware, notified, today, yesterday, office",
    "practitioner, physician, triage, gp, pcp, ems, family, mother, father, parents, staff, team, unknown",
    "de, del, la, el, da, do, le, du, der, die, das, von, van, di, en, que, por, para",
)

# Nouns have capitals in German, so there a capital is no sign of a name.
GERMAN = phrases("und, mit, seit, keine, kein, nach, bei, der, ohne, nicht")

# Columns that hold people's names, by the words of the column's own name
NAME_COLUMN = re.compile(
    r"(.* )?((sur|fore|first|last|full|f|l|vor|nach)?name|nombre|nome|nom|apellidos?|sobrenome|pr[ée]nom|cognome|naam"
    r"|navn|фио|(患者)?姓名|氏名|이름|성명|kin|doctor|physician|clinician|surgeon|provider|nurse|attending|consultant"
    r"|midwife|author|(seen|signed|entered) by)( (of|del?|do|da|du|completo) ?.*)?"
)
NAME_OF_A_THING = re.compile(r"diagnos|dx|drug|medic|test|lab|proced|product|disease|complaint|unit|ward|item|event")

# Common given names and surnames that are no ordinary words. They are never shown, whatever stands beside them.
COMMON_NAMES = phrases(
    "james, john, robert, michael, william, david, richard, joseph, thomas, charles, christopher, daniel, matthew",
    "anthony, donald, steven, stephen, paul, andrew, joshua, kenneth, kevin, brian, george, timothy, ronald, edward",
    "jason, jeffrey, ryan, jacob, gary, nicholas, eric, jonathan, larry, justin, scott, brandon, benjamin, samuel",
    "peter, henry, adam, oliver, harry, liam, noah, tom, mike, bob, jim, joe, alex, chris, sam, mary, patricia",
    "jennifer, linda, elizabeth, barbara, susan, jessica, sarah, sara, karen, lisa, nancy, betty, margaret, sandra",
    "ashley, kimberly, emily, donna, michelle, carol, amanda, dorothy, melissa, deborah, stephanie, rebecca, sharon",
    "laura, cynthia, amy, angela, anna, ann, anne, emma, helen, jane, julia, julie, kate, kelly, olivia, rachel",
    "alice, sophie, hannah, maria, maría, ana, josé, jose, juan, carlos, luis, pedro, antonio, francisco, joão, carmen",
    "jean, marie, pierre, hans, klaus, giuseppe, giovanni, mehmet, ayşe, fatma, mohammed, muhammad, mohamed, ahmed",
    "ali, fatima, priya, ivan, olga, иван, мария, smith, johnson, williams, jones, garcia, garcía, miller, davis",
    "rodriguez, martinez, hernandez, lopez, gonzalez, wilson, anderson, taylor, moore, jackson, martin, lee, perez",
    "thompson, harris, sanchez, clark, ramirez, lewis, robinson, allen, wright, torres, nguyen, evans, roberts",
    "patel, singh, kumar, khan, shah, chen, wang, zhang, liu, kim, silva, santos, müller, schmidt, rossi, yılmaz",
)
