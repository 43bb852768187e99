# Words that change a sentence's meaning and leave it fluent, by language and by kind of error.
# Commas part the groups. A word may replace any other of its group, so all have one inflection.
# `negation` has regular expressions with their replacements: `drop` makes a sentence affirmative,
# and `add` makes it negative. The groups from `sense` on serve only the broad mix.
# English is the fullest, since most corpora have an English side.
en:
  negation:
    drop:
      - ['\b[Cc]an(?:not|[''’]t)\b', can]
      - ['\bwon[''’]t\b', will]
      - ['(?<=\w) do(?: not|n[''’]t)(?= \w)', '']
      - ['^Do(?: not|n[''’]t)(?= (?!you)\w)', Please]
      - ['(?<!\b[Cc]a)(?<!\b[Ww]o)(?<!\bai)n[''’]t\b', '']
      - ['(?<! or) not\b(?! only)', '']
      - ['\bnever\b', always]
      - ['\bno longer\b', still]
      - ['\bno(?= \w+s\b)', some]
      - ['\bnothing\b', something]
      - ['\b[Nn]o(?:body| one)\b', someone]
      - ['\bwithout\b', with]
    add:
      - ['\b(?<!^)(is|are|was|were|could|should|would|must)(?= \w)', '\1n''t']
      - ['(?<=\w)(?: (?:is|are|am|was|were|will|may|must|should|would|could)|[''’](?:m|re|ll))(?= \w)', '\g<0> not']
      - ['\b(has|have|had)(?= (?:been|\w+ed)\b)', '\1 not']
      - ['(?<=\w )can(?= \w)', cannot]
      - ['\b(I|[Ww]e|[Yy]ou|[Tt]hey)(?= (?:want|need|like|know|think|have a|live|work|see|use|believe)\b)', '\1 don''t']
      - ['^Please(?= \w)', Please do not]
  opposite: >-
    good bad, better worse, best worst, big small, large small, bigger smaller, larger smaller,
    biggest smallest, largest smallest, high low, higher lower, highest lowest, long short,
    longer shorter, longest shortest, old new, old young, older younger, oldest youngest,
    early late, earlier later, fast slow, faster slower, quickly slowly, hot cold, warm cool,
    warmer colder, hard easy, difficult easy, harder easier, simple complicated, heavy light,
    strong weak, stronger weaker, rich poor, cheap expensive, full empty, clean dirty, wet dry,
    wide narrow, thick thin, deep shallow, loud quiet, dark bright, darker brighter, safe dangerous,
    happy sad, sweet bitter, soft hard, beautiful ugly, polite rude, healthy sick, alive dead,
    awake asleep, married single, guilty innocent, true false, correct wrong, real fake,
    same opposite, similar different, positive negative, public private, internal external,
    local global, major minor, maximum minimum, maximize minimize, majority minority,
    horizontal vertical, horizontally vertically, automatic manual, automatically manually,
    temporary permanent, temporarily permanently, optional mandatory, common rare, often rarely,
    always sometimes, many few, more less, more fewer, most least, all some, everyone nobody,
    everything nothing, everybody nobody, first last, next previous, before after, above below,
    inside outside, up down, upper lower, top bottom, left right, front back,
    forward backward, near far, here there, north south, east west, northern southern,
    eastern western, today tomorrow yesterday, morning evening, day night, summer winter,
    spring autumn, past future, beginning end, with without, because although,
    possible impossible, likely unlikely, legal illegal, valid invalid, visible invisible,
    able unable, known unknown, available unavailable, necessary unnecessary, fair unfair,
    usual unusual, expected unexpected, direct indirect, active inactive, useful useless,
    careful careless, lucky unlucky, successful unsuccessful, complete incomplete,
    interesting boring, fortunately unfortunately, online offline, input output, present absent,
    increase decrease, increases decreases, increased decreased, increasing decreasing,
    raise reduce, raised reduced, rise fall, rises falls, rose fell, risen fallen, rising falling,
    grow shrink, grew shrank, improve worsen, improved worsened, strengthen weaken,
    expand collapse, open close, opens closes, opened closed, opening closing, start stop,
    starts stops, started stopped, begin end, begins ends, began ended, win lose, wins loses,
    won lost, winning losing, winner loser, find lose, found lost, buy sell, buys sells,
    bought sold, buying selling, buyer seller, lend borrow, lent borrowed, give take, gave took,
    send receive, sends receives, sent received, push pull, pushed pulled, come go, came went,
    coming going, arrive leave, arrives leaves, arrived departed, arrival departure, enter exit,
    entrance exit, stay leave, love hate, loves hates, loved hated, likes dislikes,
    remember forget, remembered forgot, laugh cry, laughed cried, laughing crying, ask answer,
    asked answered, question answer, teach learn, taught learned, accept reject, accepts rejects,
    accepted rejected, approve reject, approved rejected, agree disagree, agreed refused,
    allow forbid, allows prevents, allowed forbidden, confirm deny, confirmed denied,
    admit deny, admitted denied, support oppose, supports opposes, supported opposed,
    supporters opponents, attack defend, attacked defended, praised criticized, succeed fail,
    succeeded failed, passed failed, success failure, victory defeat, profit loss, profits losses,
    war peace, friend enemy, friends enemies, life death, truth lie, advantage disadvantage,
    supply demand, hire fire, hired fired, arrested released, build destroy, built destroyed,
    appear disappear, appeared disappeared, add remove, adds removes, added removed,
    adding removing, create delete, creates deletes, created deleted, save load, saved deleted,
    show hide, shows hides, shown hidden, enable disable, enables disables, enabled disabled,
    lock unlock, locked unlocked, connect disconnect, connected disconnected, install uninstall,
    include exclude, included excluded, import export, imports exports, imported exported,
    upload download, select deselect, undo redo, copy paste, read write, width height,
    row column, rows columns, source target, parent child, man woman, men women, boy girl,
    boys girls, father mother, son daughter, sons daughters, brother sister, brothers sisters,
    husband wife, uncle aunt, grandfather grandmother, king queen, my your,
    black white, red green blue yellow
  modality: >-
    must may, must can, should might, will might, can should, could must, certainly perhaps,
    definitely probably, probably certainly, maybe surely, required allowed,
    almost exactly, only also
  number_word: >-
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety,
    hundred thousand million billion, dozens hundreds thousands millions billions,
    first second third fourth fifth sixth seventh eighth ninth tenth, once twice, double triple,
    Monday Tuesday Wednesday Thursday Friday Saturday Sunday,
    January February March April June July August September October November December
  unit: >-
    minute day week month year, seconds minutes hours days weeks months years,
    hourly daily weekly monthly yearly, decade century, decades centuries,
    millimeters centimeters meters kilometers, millimetres centimetres metres kilometres,
    meter kilometer, metre kilometre, inches feet yards miles, mm cm km, mg kg, KB MB GB,
    milligrams grams kilograms tons, milliliters liters, litres gallons, cents dollars euros yen,
    dollar euro, Celsius Fahrenheit, pixels degrees percent, bits bytes
  conjunction: and or nor
  # Words that one word of another language can stand for, and false friends.
  sense: >-
    castle lock, bench bank, weather time, paper role, tongue language, history story,
    conscience consciousness, actual current, actually currently, eventually possibly,
    sensible sensitive, library bookstore, policy politics, fabric factory, lecture reading,
    recipe receipt, recipe prescription, attend assist, pretend intend, become receive, gift poison,
    chef boss, chief cook, novel news, camera room, magazine shop, exit success, carpet folder,
    large long, resume summarize, corn grain, clock hour, leaf sheet, pen feather, key spanner,
    letter character, finger toe, ladder stairs, wall fence, world peace, city state,
    ticket banknote, card map, stamp seal, bill account, wait hope, waiting hoping, hear feel,
    heard felt, win earn, won earned, miss lose, missed lost, wear carry, wearing carrying,
    wore carried, play touch, played touched, play gamble, remember remind, know meet, rob steal,
    party match, court yard, cases boxes, right law, rights straights, branch twig, table board,
    tables boards, file queue, string rope, strings ropes, thread yarn, patch plaster,
    window shutter, frame rack, node knot, nodes knots, tile brick, layer shift, scale ladder,
    edit publish, value courage, point dot, line rope, figure statue, bug beetle, log trunk,
    tab eyelash, spring source, season station, course race, test witness, staff stick,
    disease evil, patient tolerant
  # Words that mean one thing in software, and another in everyday text.
  ambiguous: >-
    key keys shift play bus plane library close line lines mouse rest store run drop button engine
    class classes native commit table tables field fields record track tracks branch thread driver
    frame frames port scale stack volume bar cast handle light match post property properties range
    release return space stage subject turn order state left right file files call pass draw root
    face faces point seed gain pitch string strings tab tile path free apply forward guide cell
  # Words of one kind, which a system confuses when it has seen them in the same contexts.
  related: >-
    dog cat horse cow pig sheep rabbit mouse bird fish lion tiger bear wolf fox monkey snake,
    dogs cats horses cows birds rabbits wolves, apple orange onion egg, apples oranges bananas eggs
    potatoes tomatoes grapes, banana lemon peach potato tomato, coffee tea milk water juice beer
    wine, bread rice cheese soup meat cake butter sugar salt, breakfast lunch, breakfast dinner,
    car bus train plane boat bicycle truck taxi, cars buses trains planes ships, doctor teacher
    lawyer nurse farmer driver singer writer soldier student, doctors teachers lawyers nurses
    farmers soldiers students workers tourists journalists, school hospital church hotel museum
    restaurant station library prison market bank, kitchen bathroom bedroom garden garage,
    door window roof wall floor, table chair bed sofa, book newspaper letter dictionary,
    books newspapers letters photos, shirt hat coat dress tie, shoes socks gloves glasses,
    head nose mouth neck stomach knee shoulder, eyes ears hands teeth legs, heart liver lung kidney,
    river lake sea mountain forest desert, village city, rain snow wind fog, sun moon,
    gold silver iron plastic glass, piano guitar violin, tennis baseball golf basketball soccer,
    music art science history mathematics, song film poem, phone computer camera radio television,
    knife spoon fork, key wallet bag watch, friend neighbor colleague, wife daughter sister mother,
    husband son brother father, children parents, red blue green yellow brown purple pink,
    angry tired hungry busy sick afraid proud, swim dance sing cook sleep, swimming dancing singing
    cooking sleeping reading writing, eat drink, ate drank, wrote read, see hear, saw heard,
    walk drive fly, walked drove flew, killed injured arrested, dead injured, president mayor judge,
    government company court, police army, election referendum, price weight size speed,
    virus bacterium parasite, fever cough headache rash, vaccine antibiotic, symptoms causes,
    file folder project, files folders projects, rename delete duplicate move, name path size color,
    rotate resize move, rotation position scale, error warning, errors warnings, password username,
    image video audio text, keyboard mouse screen, search replace sort, font icon theme,
    France Germany Italy Spain Russia China Japan India Canada Australia Brazil Mexico Egypt Turkey
    Poland Sweden Iran Korea Ireland Scotland, French German Spanish Russian Chinese Japanese Polish
    Turkish Dutch Greek, English Italian Arabic, American European African Asian,
    London Paris Berlin Rome Tokyo Moscow Boston Chicago Madrid Beijing Sydney Washington,
    Tom John Peter David Paul Mark Jim Bob, Mary Anna Alice Jane Kate Emily Susan
  # A word, and one that says much less.
  specificity: >-
    dog animal, cat animal, horse animal, dogs animals, cats animals, apple fruit, banana fruit,
    rose flower, roses flowers, oak tree, tree plant, trees plants, eagle bird, salmon fish,
    bus vehicle, bicycle vehicle, hammer tool, knife tool, gun weapon, guitar instrument,
    piano instrument, tennis sport, football sport, chess game, beer drink, coffee drink,
    bread food, rice food, cheese food, breakfast meal, shirt garment, shoes clothes,
    chair furniture, hospital building, church building, school institution, doctor person,
    teacher person, lawyer professional, sister relative, uncle relative, novel book,
    dictionary book, poem text, cancer disease, pneumonia illness, gold metal, murder crime,
    theft crime, earthquake disaster, phone device, computer device, Monday weekday, winter season
  # Words that say little apart, so that one in place of the other is no sure error.
  synonyms: >-
    delete remove erase clear discard drop, add insert create new make append, edit modify change
    set update adjust, show display view see watch look preview, choose select pick, folder
    directory dir, settings options preferences properties parameters configuration, cancel abort
    stop close quit exit dismiss, start begin run launch play, find search locate, open load,
    reset restore revert, reload refresh, copy duplicate clone, error failure failed fail,
    invalid wrong incorrect bad false, cannot can't couldn't unable could can, item element entry,
    enable activate, disable deactivate, here there, come go, came went, coming going, comes goes,
    big large huge great, small little tiny, happy glad pleased, fast quick quickly, hard difficult
    tough, easy simple, sick ill, smart clever intelligent, beautiful pretty cute lovely handsome,
    good nice fine great well okay ok kind, angry mad upset, afraid scared frightened, tired
    exhausted sleepy, stupid dumb foolish, strange weird odd funny, right correct true, sure
    certain, rich wealthy, like love enjoy, likes loves, liked loved, want need like, wants needs,
    talk speak say tell, talking speaking, talked spoke said told, think believe guess suppose,
    thought believed, buy get, bought got, started began, finish end, finished ended done over,
    fix repair, help assist, leave go, left went gone, house home, movie film, picture photo
    photograph image, shop store, job work, kid child, kids children, dad father, mom mother,
    man guy, gift present, problem issue trouble, road street way, town city, trip journey,
    car automobile, bike bicycle, dinner supper, very really so too quite, maybe perhaps probably,
    must should ought, may might can could, will shall would, everyone everybody, someone somebody,
    anyone anybody, nobody none, this that it the a an, these those, just only, also too,
    many much lots, almost nearly, often frequently, rarely seldom, night evening, fall autumn
  # Adjectives and adverbs that add a fact to almost any sentence.
  adjectives: >-
    old new young small large big huge little famous foreign local private public secret second
    third previous entire main wrong missing official former French German Russian American long
    short strange poor favorite important original black white red beautiful terrible expensive
    special current final next different popular serious simple recent national personal usual
  adverbials: >-
    yesterday, today, tomorrow, tonight, again, alone, together, outside, abroad, online, twice,
    slowly, quickly, immediately, at home, at night, at work, at school, in winter, in public,
    this year, this week, every day, on Sunday, in the morning, after lunch, for the first time
de:
  negation:
    drop:
      - ['(?<! oder) nicht\b(?! nur| mehr)', '']
      - ['\bk(?=ein(?:e[mnrs]?)?\b)', '']
      - ['\bnie(?:mals)?\b', immer]
      - ['\bnichts\b', etwas]
      - ['\bohne\b', mit]
    add:
      - ['(?<=\w )(?=ein(?:e[mnr]?)? [A-ZÄÖÜ])', k]
      - [' (?=(?:ge\w+(?:t|en)|\w+iert|\w+(?:ig|lich|bar))(?: w[eo]rden)?[.,!])', ' nicht ']
  opposite: >-
    gut schlecht, gute schlechte, guten schlechten, besser schlechter, groß klein, große kleine,
    großen kleinen, größer kleiner, hoch niedrig, hohe niedrige, höher niedriger, lang kurz,
    lange kurze, alt neu, alte neue, alten neuen, früh spät, früher später, schnell langsam,
    heiß kalt, leicht schwer, stark schwach, reich arm, billig teuer, voll leer, richtig falsch,
    mehr weniger, viele wenige, oft selten, erste letzte, ersten letzten, vor nach,
    oben unten, links rechts, heute gestern, öffnen schließen, geöffnet geschlossen,
    kaufen verkaufen, gekauft verkauft, gewinnen verlieren, gewonnen verloren, steigen sinken,
    gestiegen gesunken, erhöhen verringern, erlaubt verboten, beginnt endet, liebe hasse,
    aktivieren deaktivieren, aktiviert deaktiviert, hinzufügen entfernen, anzeigen ausblenden,
    möglich unmöglich, Vater Bruder Sohn, Mutter Schwester Tochter, Männer Frauen
  modality: kann muss, darf muss, soll kann, können müssen, dürfen müssen, kannst musst,
    konnte musste, konnten mussten, vielleicht sicherlich
  number_word: >-
    zwei drei vier fünf sechs sieben acht neun zehn elf zwölf fünfzehn zwanzig dreißig vierzig
    fünfzig hundert tausend, Millionen Milliarden, zweite dritte vierte fünfte,
    zweiten dritten vierten fünften, einmal zweimal dreimal,
    Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag
  unit: >-
    Sekunden Minuten Stunden Tage Wochen Monate Jahre, Tagen Wochen Monaten Jahren,
    Sekunde Minute Stunde Woche, Millimeter Zentimeter Meter Kilometer Meilen,
    Gramm Kilogramm Tonnen, Cent Euro Dollar, mm cm km, täglich wöchentlich monatlich jährlich
  conjunction: und oder sowie
es:
  negation:
    drop: [['(?<=\w )no (?=\w)(?!s[oó]lo)', ''], ['\bnunca\b', siempre], ['\bsin\b', con]]
    add: [['(?<=\w)(?<! no)(?<! se)(?<! l[eo]) (?=(?:es|está|son|fue|ha|han|tiene|puede) )', ' no ']]
  opposite: >-
    más menos, antes después, mejor peor, mayor menor, bueno malo, buena mala, alto bajo, alta baja,
    nuevo viejo, nueva vieja, muchos pocos, muchas pocas, abrir cerrar, aumentar reducir,
    activar desactivar, añadir eliminar, mostrar ocultar, ganó perdió, izquierda derecha
  modality: puede debe, pueden deben, podría debería
  number_word: dos tres cuatro cinco seis siete ocho nueve diez once doce veinte treinta cien mil,
    lunes martes miércoles jueves viernes sábado domingo
  unit: segundos minutos días meses años, horas semanas, centímetros metros kilómetros,
    gramos kilos, euros dólares
  conjunction: y e o u ni
fr:
  negation:
    drop: [['\b(?:ne |n[''’])(\w+) (?:pas|jamais)\b', '\1'], ['\bsans\b', avec]]
    add: [['(?<=\w )(?<!ne )(?<!se )(sont|peut|doit|sera|peuvent|va)(?= \w)', 'ne \1 pas']]
  opposite: >-
    plus moins, avant après, grand petit, grande petite, bon mauvais, bonne mauvaise,
    premier dernier, première dernière, ouvrir fermer, augmenter réduire, activer désactiver,
    ajouter supprimer, afficher masquer, gagné perdu, gauche droite, hausse baisse
  modality: peut doit, peuvent doivent, pouvez devez, pourrait devrait
  number_word: deux trois quatre cinq six sept huit dix onze douze vingt trente cent mille,
    millions milliards, lundi mardi mercredi jeudi vendredi samedi dimanche
  unit: secondes minutes heures semaines, jours mois ans, centimètres mètres kilomètres,
    grammes kilos, euros dollars
  conjunction: et ou ni
ru:
  negation:
    drop: [['(?<=\w )не (?!только|менее|более)', ''], ['\bнельзя\b', можно]]
    add: [['(?<=\w)(?<! не) (?=\w{2,}(?:ает|яет|ают|ует|али|или|ила|ется|ются) )', ' не ']]
  opposite: >-
    больше меньше, более менее, выше ниже, лучше хуже, раньше позже, до после, много мало,
    хорошо плохо, быстро медленно, часто редко, первый последний, новый старый, открыть закрыть,
    увеличить уменьшить, включить отключить, добавить удалить, показать скрыть, слева справа
  modality: может должен, могут должны, можете должны, можно нужно
  number_word: два три четыре, пять шесть семь восемь девять десять двадцать сто,
    двух трех четырех пяти шести десяти, тысяч миллионов миллиардов
  unit: секунд минут часов дней недель месяцев лет, сантиметров метров километров,
    граммов килограммов тонн, рублей долларов евро, мм см км
  conjunction: и или а
zh:
  negation:
    drop: [['没(?=有)|不(?=[是会能要再可在应想需支允])|未(?!来)', ''], ['无法', 可以]]
    add: [['(?<![不但于可就还只])(?=是|需要|支持|允许)', 不]]
ja:
  negation:
    drop: [[ませんでした, ました], [ではありません, です], ['(?<!すみ)ません', ます], [ていない, ている]]
    add: [['ました(?=。)', ませんでした], ['ます(?=。|$)', ません], ['ている(?=。)', ていない]]
