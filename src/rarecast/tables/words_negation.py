"""The words that negate a finding in a note, that only seem to, and that end a negation.

Each line is one language's. Phrases are in lower case and match whole words, and * stands for any ending. A word that
is ordinary in another language is listed only within a phrase: "pas de", since PAS is a blood pressure in Spanish.
"""


def phrases(*lines: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(phrase.strip() for line in lines for phrase in line.split(",")))


def _each(starts: str, ends: str) -> str:
    return ", ".join(f"{start} {end}" for start in phrases(starts) for end in phrases(ends))


# Triggers that stand before the finding
BEFORE = phrases(
    "no, not, without, never, neither, nil, no longer, absence of, free of, no evidence of, no sign of, no signs of",
    "no history of, no hx of, no complains of, no complaints of, not complain of, not have, not had, never had",
    "sin, nunca, tampoco, ausencia de, no hay, no tiene, no presenta, no refiere, sin signos de, sin datos de",
    "sem, sem mais, não, nao, ausência de, sem sinais de",
    "sans, aucun, aucune, pas de, pas d, pas eu de, pas eu d, jamais, absence de, absence d",
    "kein, keine, keinen, keinem, keiner, keinerlei, ohne, nicht, weder, nie",
    "senza, nessun, nessuna, nessuno, assenza di, non ha, non presenta, non riferisce, non lamenta",
    "niet, zonder, nooit",
    "без, не, нет признаков",
)
BEFORE_A_LIST = phrases(
    "denies, deny, denying, denies any, denied any, denies having, denied having, negative for, neg for, ruled out for",
    "niega, negó, negativo para, nega, negou, geen, ontkent",
)
BEFORE_ONE_WORD = phrases("non, ไม่, ไม่มี, ไม่พบ, ไม่เคย, ไม่ได้, ปฏิเสธ")
BEFORE_CHARACTERS = phrases(
    "无, 無, 没, 沒, 没有, 沒有, 否认, 否認, 不伴, 不伴有, 未见, 未見, 未诉, 未訴, 未发现, 未發現, 未出现, 未出現",
    "未闻及, 未触及, 无明显, 無明顯, 未见明显",
)

# Triggers that stand after it
AFTER = phrases(
    _each("is, are, was, were, has been", "absent, negative, denied, ruled out, excluded"),
    "denied by, not present, not seen, not noted, not found, not detected, not observed, not reported, none noted",
    "not done, not drawn, not performed",
    "negado, negada, descartado, descartada, ausente, ausentes, absente, ausgeschlossen, nicht vorhanden",
    "assente, assenti, afwezig, uitgesloten",
    "yok, yoktu, yoktur, değil, olmadı, olmamış, saptanmadı, izlenmedi, görülmedi, tariflemiyor, negatif",
    "не выявлен*, не обнаружен*, не отмеча*, отрицательн*",
    "없*, 않*, 안함, 안 함, 부인함, 부인하*",
)
AFTER_CHARACTERS = phrases(
    "なし, 無し, ない, 無い, なく, 無く, なかった, ません, 認めず, 認めない, 認めません, 認められず, 認められない",
    "ありません, 伴わず, 伴わない, 陰性, 阴性",
)

# Triggers that stand on either side
BEFORE_UNLESS_LAST = phrases(
    "denied, ruled out, verneint, нет, не было, отрицает, отрицал, отрицала, отсутству*",
)
AFTER_UNLESS_FIRST = phrases("negative, neg, absent, negativo, negativa, négatif, négative, negativ, negatief")
AFTER_IF_LAST = phrases("free, none, nil, 음성, 부인, 无, 無")

# Answers on a form, as in "fever: no"
NO_ANSWERS = phrases(
    "no, n, none, nil, denies, denied, negative, neg, absent, não, nao, nega, niega, non, nein, keine, nee, hayır",
    "нет, 否, 无, 無, 무",
)
YES_ANSWERS = phrases("yes, y, sim, sí, si, sì, oui, ja, evet, да")

# Findings that a minus sign negates even where no other has a plus, as in "fell -LOC"
SIGNED = phrases(
    "loc, sob, cp, n/v/d, n/v, nv, fever, fevers, chills, cough, nausea, vomiting, emesis, diarrhea, diarrhoea",
    "chest pain, head strike, headstrike, helmet, etoh, thinners, blood thinners, seatbelt",
)

# Phrases that hold a trigger or a conjunction, but negate nothing. "Not eating" is itself the finding.
FALSE_TRIGGERS = phrases(
    _each(
        "no, without, no significant, no interval",
        "change, changes, improvement, relief, success, increase, decrease, response, better, worse",
    ),
    _each(
        "not",
        "only, just, necessarily, sure, certain, clear, known if, eating, drinking, feeding, sleeping, breathing,"
        "responding, responsive, moving, walking, talking, waking, acting, feeling, tolerating, passing, urinating,"
        "bearing, weight bearing, able, been able, well, himself, herself, improving, improved, getting better,"
        "relieved, resolving, resolved, healing, controlled, stop, stopping",
    ),
    _each("not, not be, not been, not yet, be", "ruled out, excluded"),
    "can not, could not, will not, would not, not remember, not recall",
    "not rule out, not exclude, no doubt, no one, whether or not, gram negative, gram neg, triple negative",
    "rh negative, rh neg, false negative, negative pressure, non stop, to or, in or, the or, e coli, et tube",
    "sin mejoría, sin mejoria, sin cambios, sin embargo, no solo, no sólo, no mejora, no cede, no come, no puede",
    "no responde, no se descarta, no se puede descartar, gram negativo",
    "sem melhora, não só, não melhora, não consegue, não come",
    "sans amélioration, sans changement, sans doute, pas d amélioration, pas de changement, non seulement",
    "keine besserung, ohne besserung, keine änderung, nicht nur, nicht ausgeschlossen, nicht auszuschließen",
    "nicht auszuschliessen, non solo, senza miglioramento, senza beneficio, nessun miglioramento",
    "niet alleen, geen verbetering, niet uitgesloten, değişiklik yok, düzelme yok",
    "не только, не исключ*, не может, без улучшения, без эффекта, без динамики, без сознания",
    "无力, 無力, 无法, 無法, 无效, 無効, 无尿, 無尿, 无痛性, 無痛性, 无菌, 無菌, 无名指, 无诱因, 无明显诱因",
    "無明顯誘因, 无缓解, 无好转, 无明显缓解, 无明显好转, 未见好转, 未见缓解, 没有好转, 没力, 淹没, 有无, 有無",
    "無理, 無気肺, 無呼吸, 無症候, 無事, 埋没, 陥没, 水没, 少ない, 危ない, できない, られない, れない, らない",
    "けない, かもしれません, できません, なくな, 意識がない, 元気がない",
    "수 없*, 수가 없*, 힘 없*, 힘이 없*, 기운 없*, 기운이 없*, 호전 없*, 변화 없*, 호전되지 않*, 멈추지 않*",
    "ไม่สบาย, ไม่รู้สึกตัว, ไม่ออก, ไม่อิ่ม, ไม่สะดวก, ไม่ดีขึ้น, ไม่หยุด, ไม่ชัด, ไม่มีแรง, ไม่หลับ, ไม่ขึ้น",
    "กินไม่ได้, เดินไม่ได้",
)

# Words that end a negation
TURNS = phrases(
    "but, however, although, though, except, yet, apart from, aside from, other than, besides, only, just, with, yes",
    "has, is, was, he, she, pt, patient, who, which, reports, reported, states, endorses, admits, complains, presents",
    "presented, positive, pos, dx, diagnosis, due to, because, secondary to, since, after, when, while, then, now",
    "still, so, fell",
    "pero, aunque, salvo, excepto, con, refiere, presenta, desde, mas, porém, porem, com, refere, apresenta, relata",
    "mais, sauf, cependant, avec, depuis, aber, jedoch, sondern, außer, ausser, mit, seit, ma, però, tranne",
    "riferisce, maar, wel, behalve, met, sinds, ama, fakat, ancak, var, mevcut, но, однако, кроме, есть, жалобы",
    "但, 伴, 有, 诉, 訴, 出现, 出現, 仅, あり, ある, から, ですが, だが, るが, たが, して, けど",
    "있*, 하지만, 그러나, แต่, มี",
)
AND = phrases("and, y, e, et, und, ve, и, 및, และ")
OR = phrases("or, nor, o, ni, ou, nem, oder, né, veya, или, ни, หรือ")
CHARACTER_JOINS = "及或和与與や・"

SHORTHAND = {
    "w / o, w / out": "without",
    "c / o": "complains of",
    "h / o": "history of",
    "r / o": "rule out",
    "y / o": "yo",
    "n / v / d": "nausea / vomiting / diarrhea",
    "n / v, n & v": "nausea / vomiting",
    "w / u": "workup",
    "w /": "with",
    "cannot": "can not",
}

# In Portuguese "no" is "in the". These words show that a sentence is Portuguese, and the others follow that "no".
PORTUGUESE = phrases(
    "dor, dores, com, sem, em, não, nao, nega, há, uma, ao, foi, febre, queda, ferimento, inchaço, lesão, queimadura",
    "mas, após, pancada, sangramento, formigamento",
)
AFTER_IN_THE = phrases(
    "peito, braço, braco, antebraço, joelho, pé, ombro, olho, ouvido, pescoço, tornozelo, punho, quadril, cotovelo",
    "dedo, rosto, corpo, abdome, abdômen, tórax, estômago, membro, lado, couro, chão, banheiro, trabalho, momento, dia",
)
